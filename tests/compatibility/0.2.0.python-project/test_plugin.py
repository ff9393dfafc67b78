"""Run with `python3 -m unittest`."""

import unittest

from pintle.testing import FakeContext, observed, reconcile
from plugin import operator

PARENT = {"metadata": {"name": "sample"}, "spec": {"message": "Hi"}}


class PluginTest(unittest.TestCase):
    def test_the_message_is_published_and_then_reported(self) -> None:
        first = reconcile(operator, PARENT)
        config_map = first.children[0].object
        self.assertEqual(config_map["data"], {"message": "Hi"})
        self.assertIsNone(first.status.message)

        second = reconcile(operator, PARENT, FakeContext(children=[observed(config_map)]))
        self.assertEqual(second.status.message, "Hi")
