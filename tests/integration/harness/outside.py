"""A daemon with the external location `lake` on a local folder."""

from .files import policy

VENDOR = "/Volumes/main/landing/vendor"


def lake_policy(folder, volume=None, **settings):
    """policy(), with a location that `me` and `etl` read. `volume` is the path of `vendor` in it.

    `settings` go to the location.
    """
    result = policy()
    grants = [{"principal": name, "privileges": ["READ FILES"]} for name in ("me", "etl")]
    location = {"url": f"file://{folder}", "grants": grants, **settings}
    result["external_locations"] = {"lake": location}
    if volume is not None:
        result["catalogs"]["main"]["schemas"]["landing"]["volumes"]["vendor"] = {
            "storage_location": f"{location['url']}/{volume}",
            "grants": [{"principal": "bob", "privileges": ["READ VOLUME"]}]}
    return result


class Changes:
    """Calling it settles, and returns the new events as sorted "type name size"."""

    def __init__(self, daemon, top):
        self.daemon = daemon
        self.top = f"{top}/"
        self.events = []
        self._seq = 0

    def __call__(self, *arguments):
        self.daemon.settle()
        self.events = self.daemon.events("--after", self._seq, *arguments)
        self._seq = max([self._seq] + [event["seq"] for event in self.events])
        return sorted(f"{e['type']} {e['path'].removeprefix(self.top)} {e['size']}"
                      for e in self.events)

    @property
    def via(self):
        return {event["via"] for event in self.events}


def lake_status(daemon):
    [location] = daemon.json("status")[0]["external_locations"]
    return location
