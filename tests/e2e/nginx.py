"""Real nginx with the shipped configuration, and a second site of its own in place of oauth2-proxy."""

import re
import shutil
from pathlib import Path

from harness import ROOT

SECRET = "the-secret-of-the-proxy"
# By the value of the cookie `session`.
USERS = {
    "ada": "staff,hpc-climate,visitors-ocean",
    "bob": "visitors-climate",
    "eve": "staff",
    "ops": "hpc admins",
    "kim": "hpc admins,visitors-ocean",
}
RULES = ["hpc-*=*:write", "visitors-*=*:read", "hpc admins=admin"]


def server_flags(folder):
    secret = Path(folder, "proxy.secret")
    secret.write_text(SECRET + "\n")
    return ["--proxy-secret-file", str(secret), *(f"--proxy-group={rule}" for rule in RULES)]


def nginx_command(folder, address, purlin, authority=None):
    """None if nginx is not installed. With an `authority`, purlin has the certificate of ServerTest.certificates."""
    folder = Path(folder)
    folder.mkdir()
    (folder / "secret.conf").write_text(f"proxy_set_header Purlin-Proxy-Secret {SECRET};\n")
    shipped = (ROOT / "deploy/nginx/purlin.conf").read_text()
    shipped = shipped.replace("127.0.0.1:4180", f"unix:{folder}/auth").replace("127.0.0.1:8050", purlin)
    shipped = shipped.replace("/etc/purlin/proxy-secret.conf", f"{folder}/secret.conf")
    if authority:
        shipped = shipped.replace("/etc/purlin/ca.pem", str(authority)).replace("purlin1.example.org", "own")
    else:
        shipped = re.sub(" *proxy_ssl_.*\n", "", shipped.replace("https://", "http://"))
    groups = " ".join(f'{user} "{names}";' for user, names in USERS.items())
    scratch = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in "client_body proxy fastcgi uwsgi scgi".split())
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/pid; error_log stderr;
        events {{}}
        http {{
            access_log off; {scratch}
            map $cookie_session $groups {{ {groups} }}
            server {{ listen {address}; {shipped} }}
            server {{
                listen unix:{folder}/auth;
                location = /oauth2/auth {{
                    if ($groups = "") {{ return 401; }}
                    add_header X-Auth-Request-User $cookie_session always;
                    add_header X-Auth-Request-Groups $groups always;
                    return 202;
                }}
                location / {{ return 200 "the identity provider"; }}
            }}
        }}""")
    binary = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    return binary and [binary, "-e", "stderr", "-p", str(folder), "-c", f"{folder}/nginx.conf"]
