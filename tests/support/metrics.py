"""Reads a node's /metrics and /perf_metrics."""

import contextlib

from prometheus_client.parser import text_string_to_metric_families

from support.servers import eventually


def read_text(node, path):
    with contextlib.closing(node.send(path)) as connection:
        response = connection.getresponse()
        body = response.read().decode()
    assert response.status == 200, body
    return body


class Scrape:
    def __init__(self, node):
        self.node = node
        families = text_string_to_metric_families(read_text(node, "/metrics"))
        self.samples = [sample for family in families for sample in family.samples]

    def values(self, name, **labels):
        return [one.value for one in self.samples if one.name == name and labels.items() <= one.labels.items()]

    def __call__(self, name, **labels):
        """The value of the one series that has these labels."""
        [value] = self.values(name, **labels)
        return value

    def rise_till_now(self):
        """Like a scrape, but it gives how much each series has risen since this one."""
        later = Scrape(self.node)
        return lambda name, **labels: later(name, **labels) - self(name, **labels)


def record_of(node, request_id):
    """Waits until the request has ended on that node."""
    [record] = eventually(lambda: [one for one in node.call("/perf_metrics") if one["request_id"] == request_id])
    return record
