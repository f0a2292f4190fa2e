"""An API server and a proxy on loopback. The server's reply says how the request reached it."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

# Reaches this machine, yet is no loopback address to the rules for proxies.
NOT_LOOPBACK = "0.0.0.0"


class Certificate:
    """With no key identifiers and no key usage, which Python 3.13's default context would refuse."""

    def __init__(self, name, issuer=None, *, ca=False, names=()):
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        self.private = ec.generate_private_key(ec.SECP256R1())
        issuer, now, day = issuer or self, datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.private.public_key(), x509.random_serial_number(), now - day, now + day
        ).add_extension(x509.BasicConstraints(ca, None), critical=True)
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        pem = serialization.Encoding.PEM
        self.pem = builder.sign(issuer.private, SHA256()).public_bytes(pem).decode()
        self.key = self.private.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()


ROOT = Certificate("root", ca=True)
STRANGER = Certificate("stranger", ca=True)
INTERMEDIATE = Certificate("intermediate", ROOT, ca=True)
CLIENT = Certificate("alice", ROOT)
_ADDRESSES = [x509.IPAddress(ip_address(address)) for address in ("127.0.0.1", NOT_LOOPBACK)]
_SERVER = Certificate("server", INTERMEDIATE, names=[*_ADDRESSES, x509.DNSName("api.test")])


@asynccontextmanager
async def serving(folder):
    """Yields the ports by name."""
    (folder / "server.pem").write_text(_SERVER.pem + INTERMEDIATE.pem + _SERVER.key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    tls.load_verify_locations(cadata=ROOT.pem)
    tls.verify_mode = ssl.CERT_OPTIONAL
    tls.sni_callback = lambda connection, name, _: setattr(connection, "asked_for", name)
    tunnels, pumps = {}, set()

    async def describe(request):
        seen = {
            name.lower(): request.headers.getall(name)
            for name in request.headers
            if name.lower().startswith(("authorization", "impersonate-"))
        }
        certificate = request.get_extra_info("peercert")
        seen["certificate"] = certificate and certificate["subject"][0][0][1]
        seen["sni"] = getattr(request.get_extra_info("ssl_object"), "asked_for", None)
        seen["proxy"] = tunnels.get(request.get_extra_info("peername"))
        return web.json_response({name: value for name, value in seen.items() if value})

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        pumps.add(asyncio.current_task())
        lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", ports["port"])
        password = [line.split()[-1] for line in lines if line.lower().startswith("proxy-authorization")]
        tunnels[far_writer.get_extra_info("sockname")] = "".join(password) or "used"
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    loop, handler = asyncio.get_running_loop(), web.Server(describe)
    servers = {
        "port": await loop.create_server(handler, "127.0.0.1", 0, ssl=tls),
        "plain": await loop.create_server(handler, "127.0.0.1", 0),
        "proxy": await asyncio.start_server(tunnel, "127.0.0.1", 0),
        "tls_proxy": await asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls),
    }
    ports = {name: server.sockets[0].getsockname()[1] for name, server in servers.items()}
    try:
        yield ports
    finally:
        for server in servers.values():
            server.close()
        await handler.shutdown(1)
        await asyncio.gather(*pumps)
