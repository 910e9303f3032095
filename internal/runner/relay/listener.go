package relay

import (
	"context"
	"crypto/rand"
	"net"
	"path/filepath"

	"google.golang.org/grpc/peer"
)

// A listener accepts only the processes of one job: the providers behind it hold that job's credentials.
type listener struct {
	*net.UnixListener
	token    string
	accepted connection
}

// A connection tells Terraform's connections apart. It poses as the peer's address, which gRPC gives to each call.
type connection int

func (connection) Network() string { return "unix" }

func (connection) String() string { return "terraform" }

func connectionOf(ctx context.Context) connection {
	caller, _ := peer.FromContext(ctx)
	return caller.Addr.(connection)
}

type numberedConn struct {
	net.Conn
	number connection
}

func (c numberedConn) RemoteAddr() net.Addr { return c.number }

func listen(dir, token string) (*listener, error) {
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, rand.Text()[:10])})
	if err != nil {
		return nil, err
	}
	return &listener{UnixListener: socket, token: token}, nil
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if peerHas(conn, TokenVariable+"="+l.token) {
			l.accepted++
			return numberedConn{conn, l.accepted}, nil
		}
		conn.Close()
	}
}
