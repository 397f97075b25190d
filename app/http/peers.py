"""Which user owns the other end of a loopback connection. Linux tells, through sock_diag(7)."""

import os
import socket
import struct
import sys
from ipaddress import ip_address

Address = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_TCP_LISTEN = 10
_ALL = 0xFFFFFFFF  # As a mask of states: any state. As a cookie: none.
_HEADER = struct.Struct("=IHHII")  # nlmsghdr: length, type, flags, sequence, port
_QUESTION = struct.Struct("=BBxxI2s2s16s16sIII")  # inet_diag_req_v2
_ANSWER = struct.Struct("=xB62xII")  # Of inet_diag_msg: state, uid, inode


def is_own_user(client: Address, server: Address) -> bool | None:
    """Does the user who runs the service own the client's socket? None: the system cannot tell."""
    owner = _owner(client, server)
    if owner is not None:
        return owner == os.geteuid()
    # Where the server's own end can be found, the client's is closed or is not on this machine.
    return None if _owner(server, client) is None else False


def _owner(local: Address, remote: Address) -> int | None:
    if sys.platform != "linux":
        return None
    # The kernel finds an IPv4 connection by its mapped IPv6 addresses too.
    source, target = (ip_address(host).packed for host, _ in (local, remote))
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    ports = (port.to_bytes(2) for _, port in (local, remote))
    question = _QUESTION.pack(
        family, socket.IPPROTO_TCP, _ALL, *ports, source, target, 0, _ALL, _ALL
    )
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + question)
            answer = kernel.recv(8192, socket.MSG_DONTWAIT)
    except OSError:
        return None
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    state, uid, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # A closed socket has no inode and may be reported as root's. Failing a connection, the kernel
    # gives whatever listens on that port.
    return int(uid) if inode and state != _TCP_LISTEN else None
