"""S3 on loopback: real MinIO, and a small store in memory that fails on request."""

import base64
import hashlib
import hmac
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from servers import Process, fetch, free_address

BUCKET = "profiles"
KEYS = {"AWS_ACCESS_KEY_ID": "id@the-test", "AWS_SECRET_ACCESS_KEY": "secret/of+the:test"}


def keys_text(**more):
    return "".join(f"{name}={value}\n" for name, value in (KEYS | more).items())


class Minio(Process):
    def __init__(self, binary, folder, host="127.0.0.1", authority=None):
        """With an `authority`, it serves TLS with public.crt and private.key in FOLDER/certs."""
        address = free_address(host)
        self.url, self.authority = f"{'https' if authority else 'http'}://{address}", authority
        self.objects = folder / "data" / BUCKET
        self.objects.mkdir(parents=True)
        settings = {"MINIO_ROOT_USER": KEYS["AWS_ACCESS_KEY_ID"], "MINIO_ROOT_PASSWORD": KEYS["AWS_SECRET_ACCESS_KEY"]}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder)}
        command = [binary, "server", "--address", address, "--certs-dir", folder / "certs", folder / "data"]
        super().__init__(command, folder / "log", settings)

    def start(self):
        super().start()
        self.await_true(lambda: fetch(f"{self.url}/minio/health/cluster", authority=self.authority)[0] == 200, "MinIO")
        return self


def error(status, code):
    """Like Amazon's, it repeats what it was sent."""
    return status, {}, f"<Error><Code>{code}</Code><Message>{escape(keys_text())}</Message></Error>".encode()


def is_signed(method, target, headers, body):
    """By Signature Version 4, from the decoded request, as a store checks it."""
    form = r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    key_id, scope, names, signature = re.fullmatch(form, headers["Authorization"]).groups()
    url = urlsplit(target)
    pairs = sorted(parse_qsl(url.query, keep_blank_values=True))
    lines = [method, quote(unquote(url.path)), "&".join(f"{name}={quote(value, safe='')}" for name, value in pairs)]
    lines += [*(f"{name}:{headers[name]}" for name in names.split(";")), "", names, hashlib.sha256(body).hexdigest()]
    request = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{KEYS['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{request}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    needed = {"host"} | {name.lower() for name in headers if name.lower().startswith("x-amz-")}
    return (key_id, signature) == (KEYS["AWS_ACCESS_KEY_ID"], key.hex()) and needed <= set(names.split(";"))


@dataclass
class Fault:
    """Gives `reply` to requests that match "METHOD /PATH?QUERY RANGE". With no reply, it hangs up."""

    pattern: str
    reply: tuple | None = None
    times: float = 1
    takes_effect: bool = False
    spares: int = 0  # so many requests, at first


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.store.answer(self.command, self.path, self.headers, body)
        if reply is None:
            self.close_connection = True
            return
        status, headers, content = reply
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


class MockS3:
    """Its listings have two keys a page. Like a bucket that locks its objects, it wants the MD5 of every body."""

    def __init__(self):
        self.objects, self.marks, self.uploads = {}, {}, {}
        self.faults, self.requests, self.session_token = [], [], None
        self.lock = threading.Lock()
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.store, self.http.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self.http.server_port}"

    def start(self):
        threading.Thread(target=self.http.serve_forever, daemon=True).start()
        return self

    def stop(self):
        self.http.shutdown()
        self.http.server_close()

    def keys(self, suffix=""):
        """Without the fleet index, which a server saves when it likes."""
        with self.lock:
            return sorted(key for key in self.objects if key.endswith(suffix) and "/index/" not in key)

    def answer(self, method, target, headers, body):
        line = f"{method} {target} {headers.get('Range', '')}"
        with self.lock:
            fault = next((each for each in self.faults if each.times > 0 and re.search(each.pattern, line)), None)
            if fault and fault.spares > 0:
                fault.spares -= 1
                fault = None
            reply = self.perform(method, target, headers, body) if fault is None or fault.takes_effect else None
            if fault:
                fault.times -= 1
                reply = fault.reply
            self.requests.append((line, reply and reply[0]))
            return reply

    def perform(self, method, target, headers, body):
        url = urlsplit(target)
        key, query = (
            unquote(url.path).removeprefix(f"/{BUCKET}")[1:],
            dict(parse_qsl(url.query, keep_blank_values=True)),
        )
        if not is_signed(method, target, headers, body):
            return error(403, "SignatureDoesNotMatch")
        if body and headers.get("Content-MD5") != base64.b64encode(hashlib.md5(body).digest()).decode():
            return error(400, "InvalidRequest")
        if headers.get("x-amz-security-token") != self.session_token:
            return error(400, "ExpiredToken")
        if method == "GET":
            return self.read(key, headers) if key else self.list(query)
        if "delete" in query:
            for each in ElementTree.fromstring(body).iter("Key"):
                self.objects.pop(each.text, None)
            return 200, {}, b"<DeleteResult/>"
        marks = {name: value for name, value in headers.items() if name.startswith("x-amz-meta-")}
        if "uploads" in query:
            name = f"u/{len(self.requests)}+"
            self.uploads[name] = marks, {}
            return (
                200,
                {},
                f"<InitiateMultipartUploadResult><UploadId>{name}</UploadId></InitiateMultipartUploadResult>".encode(),
            )
        if "uploadId" in query:
            if query["uploadId"] not in self.uploads:
                return error(404, "NoSuchUpload")
            marks, parts = self.uploads[query["uploadId"]]
            if method == "PUT":
                parts[query["partNumber"]] = body
                return 200, {"ETag": '"part"'}, b""
            del self.uploads[query["uploadId"]]
            if method == "DELETE":
                return 204, {}, b""
            body = b"".join(parts[each.text] for each in ElementTree.fromstring(body).iter("PartNumber"))
        if headers.get("If-None-Match") == "*" and key in self.objects:
            return error(412, "PreconditionFailed")
        self.objects[key], self.marks[key] = body, marks
        return 200, {"ETag": '"new"'}, b"<CompleteMultipartUploadResult/>" if method == "POST" else b""

    def read(self, key, headers):
        if key not in self.objects:
            return error(404, "NoSuchKey")
        whole = self.objects[key]
        facts = {"ETag": f'"{hashlib.sha256(whole).hexdigest()}"'} | self.marks.get(key, {})
        if headers.get("If-None-Match") == facts["ETag"]:
            return 304, facts, b""
        first, last = map(int, re.findall(r"\d+", headers["Range"]))
        part = whole[first : last + 1]
        facts["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{len(whole)}"
        return (206, facts, part) if part else error(416, "InvalidRange")

    def list(self, query):
        prefix = query["prefix"]
        names = {key for key in self.objects if key.startswith(prefix)}
        if "delimiter" in query:
            names = {prefix + "".join(key[len(prefix) :].partition("/")[:2]) for key in names}
        names = sorted(name for name in names if name > query.get("continuation-token", "").removeprefix("1+/="))
        forms = "<Contents><Key>%s</Key></Contents>", "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>"
        text = "".join(forms[name.endswith("/")] % escape(name) for name in names[:2])
        text += f"<IsTruncated>{str(len(names) > 2).lower()}</IsTruncated>"
        if len(names) > 2:
            text += f"<NextContinuationToken>1+/={escape(names[1])}</NextContinuationToken>"
        return 200, {}, f"<ListBucketResult>{text}</ListBucketResult>".encode()
