package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/ledgermeta/ledgermeta/ledgerinfo"
	"github.com/ledgermeta/ledgermeta/store"
	"github.com/ledgermeta/ledgermeta/stream"
)

const (
	maxRequest   = 1 << 20
	receiveLimit = 100
)

var errBadRequest = errors.New("bad request")

// routes returns the broker's protocol. Requests and replies are JSON, and any status but 200 is an error.
func (b *broker) routes(m *metrics) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, call func(request) (any, error)) { mux.Handle(pattern, endpoint(call)) }
	handleOwned := func(pattern string, call func(request, *topic) (any, error)) {
		handle(pattern, func(r request) (reply any, err error) {
			err = b.with(r.topic, func(t *topic) error {
				reply, err = call(r, t)
				return err
			})
			return reply, err
		})
	}

	handle("PUT /topics/{topic}", func(r request) (any, error) {
		var config stream.Config
		if err := r.decode(&config); err != nil {
			return nil, err
		}
		return nil, b.create(r.Context(), r.topic, config)
	})
	handle("DELETE /topics/{topic}", func(r request) (any, error) {
		return nil, b.destroy(r.Context(), r.topic)
	})
	handle("POST /topics/{topic}/takeover", func(r request) (any, error) {
		_, err := b.takeOver(r.Context(), r.topic)
		return nil, err
	})
	handleOwned("POST /topics/{topic}/messages", func(r request, t *topic) (any, error) {
		var body string
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		return t.publish(r.Context(), body)
	})
	handleOwned("POST /topics/{topic}/trim", func(r request, t *topic) (any, error) {
		return nil, t.trim(r.Context())
	})
	handleOwned("PUT /topics/{topic}/subscriptions/{name}", func(r request, t *topic) (any, error) {
		return nil, t.subscribe(r.Context(), r.PathValue("name"))
	})
	handleOwned("GET /topics/{topic}/subscriptions/{name}", func(r request, t *topic) (any, error) {
		return t.receive(r.PathValue("name"), receiveLimit)
	})
	handleOwned("POST /topics/{topic}/subscriptions/{name}", func(r request, t *topic) (any, error) {
		var positions []ledgerinfo.Position
		if err := r.decode(&positions); err != nil {
			return nil, err
		}
		return nil, t.acknowledge(r.Context(), r.PathValue("name"), positions)
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, m) })
	return http.MaxBytesHandler(mux, maxRequest)
}

type request struct {
	*http.Request
	topic store.Name
}

func (r request) decode(body any) error {
	if err := json.NewDecoder(r.Body).Decode(body); err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	return nil
}

// An endpoint answers the requests about a topic.
type endpoint func(request) (reply any, _ error)

func (call endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, err := store.ParseName(r.PathValue("topic"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply, err := call(request{r, name})
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	_ = json.NewEncoder(w).Encode(reply) // the client may have left
}

// statusOf tells a client what to do next. After a status below 500, nothing has changed.
func statusOf(err error) int {
	switch {
	case errors.Is(err, errNotOwner), errors.Is(err, errSealed), errors.Is(err, store.ErrFenced):
		return http.StatusMisdirectedRequest
	case errors.Is(err, store.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errBadRequest), errors.Is(err, ledgerinfo.ErrInvalidPosition):
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}
