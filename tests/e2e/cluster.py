"""A cluster on loopback: etcd, a shared folder and servers."""

from servers import Etcd, Server, ServerTest, eventually, program


class ClusterTest(ServerTest):
    def start_etcd(self, size=1, *flags, **options):
        self.etcd = self.own(Etcd(program(self, "etcd"), self.folder / "etcd", size, *flags, **options))
        self.token_file = self.write("admin.token", "a-token-that-all-servers-share\n")
        self.store = ["--etcd", self.etcd.addresses, "--shared-dir", self.folder / "shared", "--lease", "2s"]

    def join(self, name, *flags, **options):
        """Starts a server. The first is the one that self.purlin reaches."""
        server = self.own(Server(self.folder / name, *self.store, *flags, token_file=self.token_file, **options))
        self.server = self.server or server
        return server

    def await_workers(self, *servers):
        wanted = sorted(server.grpc for server in servers)
        eventually(lambda: [row["Address"] for row in self.server.rows("health", "workers")] == wanted, "the workers")
