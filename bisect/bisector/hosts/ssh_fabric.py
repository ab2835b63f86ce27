"""A host over SSH. Fabric connects; the keeper then speaks over raw channels.

Fabric's `run()` is not used: it hangs on a silent link, and damages and slows large output.
"""

import logging
import shlex
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import fabric
import paramiko

from bisector.hosts.host import Stream, python_command
from bisector.hosts.ssh_login import Login
from bisector.hosts.ssh_settings import USE_OPENSSH, SshSettings, resolve
from bisector.hosts.ssh_trust import KnownHosts
from bisector.model.errors import HostError, LinkLost
from bisector.model.place import HostSpec

# paramiko logs a traceback for each dropped link, which would reach the terminal.
logging.getLogger("paramiko").addHandler(logging.NullHandler())

_TROUBLE = (OSError, EOFError, paramiko.SSHException)


class FabricClient:
    """Starts programs on a host through Fabric, over one connection."""

    def __init__(self, spec: HostSpec) -> None:
        self._spec = spec
        self._settings: SshSettings | None = None
        self._connections: list[Any] = []  # jump hosts first; the last is the one in use
        self._lock = threading.RLock()

    def start_python(self, arguments: Sequence[str]) -> "Channel":
        """Starts Python on the host, and logs in first if there is no connection."""
        command = python_command(self._spec, arguments)
        with self._lock:
            self._settings = settings = self._settings or resolve(
                self._spec.ssh or "", self._spec.ssh_config
            )
            try:
                with self._deadline(4 * settings.timeout):
                    channel = self._open_channel(settings)
                    channel.exec_command(command)
            except BaseException as error:
                self.close()
                if not isinstance(error, _TROUBLE):
                    raise
                raise LinkLost(
                    f"{self._spec.name} cannot be reached at {settings.hostname}:{settings.port} "
                    f"({error or type(error).__name__}). Check that `ssh {self._spec.ssh}` works. "
                    f"If it does, {USE_OPENSSH}."
                ) from error
        return Channel(channel)

    def close(self) -> None:
        """Closes the connection, and those to any jump hosts."""
        connections, self._connections = self._connections, []
        for connection in reversed(connections):
            with suppress(*_TROUBLE):
                connection.client.close()

    @contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        """Only closing the transport wakes a call that waits on a silent link."""
        timer = threading.Timer(seconds, self.close)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _open_channel(self, settings: SshSettings) -> paramiko.Channel:
        if self._connections and self._connections[-1].is_connected:
            with suppress(paramiko.ChannelException):  # past MaxSessions: connect once more
                transport: paramiko.Transport = self._connections[-1].transport
                return transport.open_session(timeout=settings.timeout)
        return self._connect(settings).open_session(timeout=settings.timeout)

    def _connect(self, settings: SshSettings) -> paramiko.Transport:
        trust = KnownHosts(settings)

        def make_transport(*arguments: Any, **options: Any) -> paramiko.Transport:
            transport = paramiko.Transport(*arguments, **options)
            trust.prefer_known(transport)
            return transport

        connection = fabric.Connection(
            settings.hostname,
            user=settings.user,
            port=settings.port,
            config=fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),
            connect_timeout=settings.timeout,
            connect_kwargs={
                "sock": self._socket(settings),
                "banner_timeout": settings.timeout,
                "auth_timeout": settings.timeout,
                "auth_strategy": Login(settings),
                "transport_factory": make_transport,
            },
        )
        connection.client.set_missing_host_key_policy(trust)
        self._connections.append(connection)
        connection.open()
        transport: paramiko.Transport = connection.transport
        transport.set_keepalive(30)
        return transport

    def _socket(self, settings: SshSettings) -> object:
        address = (settings.hostname, settings.port)
        if settings.jump:
            try:
                jump = self._connect(settings.jump)
            except HostError as error:
                raise HostError(f"At the jump host: {error}") from error
            return jump.open_channel("direct-tcpip", address, ("", 0), timeout=settings.timeout)
        if settings.proxy_command:
            return paramiko.ProxyCommand(shlex.join(["sh", "-c", f"exec {settings.proxy_command}"]))
        direct = socket.create_connection(address, settings.timeout)
        direct.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return direct


class Channel(Stream):
    """An SSH channel, as the stream of the program that it runs."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def send(self, data: bytes, timeout: float) -> None:
        self._channel.settimeout(timeout)
        try:
            self._channel.sendall(data)
        except (EOFError, paramiko.SSHException) as error:
            raise ConnectionError(str(error)) from error

    def receive(self, timeout: float) -> bytes | None:
        self._channel.settimeout(timeout)
        try:
            return self._channel.recv(1 << 20)
        except TimeoutError:
            return None

    def complaint(self) -> str:
        self._channel.status_event.wait(1)
        if self._channel.exit_status <= 0:  # -1 is a lost link, not a refusal
            return ""
        said = self._channel.recv_stderr(4096) if self._channel.recv_stderr_ready() else b""
        return said.decode(errors="replace") or f"exit {self._channel.exit_status}"

    def close(self) -> None:
        with suppress(*_TROUBLE):
            self._channel.close()
