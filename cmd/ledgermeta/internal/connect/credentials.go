package connect

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ledgermeta/ledgermeta/cmd/ledgermeta/internal/textfile"
	"github.com/ledgermeta/ledgermeta/store/zk"
)

// Credentials are for ZooKeeper's digest scheme, or for SASL.
type Credentials struct {
	SASL         bool
	User         string
	Password     string
	PasswordFile string // takes the place of Password
}

func (c Credentials) password() (string, error) {
	if c.PasswordFile != "" {
		data, err := os.ReadFile(c.PasswordFile)
		if err == nil {
			data, err = textfile.Decode(data)
		}
		if err != nil {
			return "", fmt.Errorf("--password-file: %w", err)
		}
		// An editor adds a line end, which is no part of the password.
		c.Password = strings.TrimRight(string(data), "\r\n")
	}
	switch {
	case c.SASL && c.User == "":
		return "", errors.New("--sasl needs a user: give one in LEDGERMETA_USER or with --user")
	case c.User != "" && c.Password == "":
		return "", errors.New("the user has no password: give it in LEDGERMETA_PASSWORD or in a --password-file")
	case c.User == "" && c.Password != "":
		return "", errors.New("the password has no user: give one in LEDGERMETA_USER or with --user")
	}
	return c.Password, nil
}

var permissions = map[rune]zk.Perm{
	'c': zk.PermCreate, 'd': zk.PermDelete, 'r': zk.PermRead, 'w': zk.PermWrite, 'a': zk.PermAdmin,
}

// ParseACL reads SCHEME:ID:PERMISSIONS, as ZooKeeper's own shell does. The ID may
// hold colons.
func ParseACL(text string) (zk.ACL, error) {
	scheme, rest, _ := strings.Cut(text, ":")
	at := strings.LastIndex(rest, ":")
	if scheme == "" || at < 0 || at == len(rest)-1 {
		return zk.ACL{}, errors.New("write SCHEME:ID:PERMISSIONS, as in auth::cdrwa or world:anyone:r")
	}
	acl := zk.ACL{Scheme: scheme, ID: rest[:at]}
	for _, letter := range rest[at+1:] {
		if permissions[letter] == 0 {
			return zk.ACL{}, fmt.Errorf("%q is none of the permissions c, d, r, w and a", letter)
		}
		acl.Perms |= permissions[letter]
	}
	return acl, nil
}
