package conn

import (
	"crypto/md5" //nolint:gosec // the mechanism is defined by it
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/ledgermeta/ledgermeta/internal/errs"
)

// The library has no SASL. So the socket holds back the server's reply to the connect request,
// logs in with DIGEST-MD5 (RFC 2831), and only then lets the library have that reply.

const (
	opSASL    = 102
	digestURI = "zookeeper/zk-sasl-md5"

	maxSASLReply = 8 << 10
)

// A login is a user's SASL credentials.
type login struct{ user, password string }

// run logs in on a socket whose session has just been granted.
func (l login) run(s *socket) error {
	challenge, err := s.exchangeToken("")
	if err != nil {
		return err
	}
	offer := parseDirectives(challenge)
	if offer["nonce"] == "" {
		return fmt.Errorf("%w: the server offers no SASL DIGEST-MD5; it needs a DigestLoginModule, "+
			"and from 3.9 on zookeeper.fips-mode=false", errs.Permission)
	}
	response, wantProof := l.respond(offer, rand.Text())
	answer, err := s.exchangeToken(response)
	if err != nil {
		return err
	}
	// A server may answer a failed login with no error. Only one that knows the password can give this proof.
	if subtle.ConstantTimeCompare([]byte(parseDirectives(answer)["rspauth"]), []byte(wantProof)) != 1 {
		return fmt.Errorf("%w: the SASL login of %q has failed: the user or the password is wrong",
			errs.Permission, l.user)
	}
	return nil
}

// respond returns the answer to a challenge, and the proof that the server must give in return.
func (l login) respond(offer map[string]string, clientNonce string) (response, proof string) {
	const count, quality = "00000001", "auth"
	realm, nonce := offer["realm"], offer["nonce"]
	secret := md5Of(latin1IfPossible(l.user), latin1IfPossible(realm), latin1IfPossible(l.password))
	session := hex.EncodeToString(md5Of(string(secret), nonce, clientNonce))
	digest := func(method string) string {
		request := hex.EncodeToString(md5Of(method, digestURI))
		return hex.EncodeToString(md5Of(session, nonce, count, clientNonce, quality, request))
	}
	response = fmt.Sprintf(
		"charset=utf-8,username=%s,realm=%s,nonce=%s,nc=%s,cnonce=%s,digest-uri=%s,response=%s,qop=%s",
		quote(l.user), quote(realm), quote(nonce), count, quote(clientNonce), quote(digestURI),
		digest("AUTHENTICATE"), quality)
	return response, digest("")
}

func md5Of(parts ...string) []byte {
	sum := md5.Sum([]byte(strings.Join(parts, ":"))) //nolint:gosec // see the import
	return sum[:]
}

// latin1IfPossible encodes a name or a password as the mechanism hashes it.
func latin1IfPossible(text string) string {
	var encoded []byte
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return text
		}
		encoded = append(encoded, byte(r))
	}
	return string(encoded)
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// directive matches name=value or name="value". ZooKeeper's values need no escapes.
var directive = regexp.MustCompile(`([\w-]+)=(?:"([^"]*)"|([^,]*))`)

func parseDirectives(token string) map[string]string {
	values := map[string]string{}
	for _, match := range directive.FindAllStringSubmatch(token, -1) {
		values[match[1]] = match[2] + match[3]
	}
	return values
}

// exchangeToken sends one token and returns the server's, which is empty if the server has refused.
func (s *socket) exchangeToken(token string) (string, error) {
	request := binary.BigEndian.AppendUint32(nil, uint32(12+len(token)))
	for _, n := range []int{0, opSASL, len(token)} { // the xid, the opcode and the token's length
		request = binary.BigEndian.AppendUint32(request, uint32(n))
	}
	_, _ = s.Write(append(request, token...))

	var size uint32
	if err := binary.Read(s.in, binary.BigEndian, &size); err != nil {
		return "", err
	}
	if size > maxSASLReply {
		return "", errNotZooKeeper
	}
	reply := make([]byte, size)
	if _, err := io.ReadFull(s.in, reply); err != nil {
		return "", err
	}
	const beforeToken = minPacket + 4 // a reply's header, and the token's length
	return string(reply[min(beforeToken, len(reply)):]), nil
}
