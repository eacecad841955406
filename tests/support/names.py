"""Host names that a test makes up, for the C library's own lookup."""


class Names:
    """A command that follows `prefix` has this hosts file, and asks no name server."""

    def __init__(self, folder):
        self.file = folder / "hosts"
        self.file.touch()
        (folder / "nsswitch.conf").write_text("hosts: files\n")
        script = 'for f in hosts nsswitch.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"'
        self.prefix = ["unshare", "--map-root-user", "--mount", "env", "RESOLV_MULTI=on", "sh", "-c", script, folder]

    def set(self, addresses):
        """Takes a list of addresses for each name. One write of one length, so a reader never sees an empty file."""
        text = "".join(f"{address} {name}\n" for name, some in addresses.items() for address in some)
        with self.file.open("r+") as file:
            file.write(text.ljust(1024))
