"""Steady load, behind a test that disturbs the cluster."""

import collections
import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from support.answers import assert_sound, prompt
from support.servers import eventually


class Traffic(contextlib.AbstractContextManager):
    """Clients that each ask one router again and again. A failed request or an unsound answer fails the test."""

    def __init__(self, routers, clients_each=1, pause=0.02):
        prompts = [prompt(length) for length in (20, 90, 150)]
        self.cases = [(tokens, routers[0].complete(tokens)) for tokens in prompts]
        self.replies = []
        self.ended = threading.Event()
        self.pool = ThreadPoolExecutor(len(routers) * clients_each)
        self.clients = [self.pool.submit(self._ask, router, pause) for router in routers * clients_each]

    def _ask(self, router, pause):
        for turn, (tokens, reference) in enumerate(itertools.cycle(self.cases)):
            # A salt of its own keeps each request from the prefix cache, so that its KV has to move.
            reply = router.complete(tokens, cache_salt=f"{threading.get_ident()} {turn}")
            assert_sound(reply, reference)
            self.replies.append(reply["baton"])
            if self.ended.wait(pause):
                return

    def go_on(self, count=10):
        """Waits for this many more answers."""
        wanted = len(self.replies) + count

        def enough():
            for client in self.clients:
                if client.done():
                    client.result()
            return len(self.replies) >= wanted

        eventually(enough)

    def tally(self, field):
        return collections.Counter(reply[field] for reply in self.replies)

    def __exit__(self, *_):
        self.ended.set()
        self.pool.shutdown()
        for client in self.clients:
            client.result()
