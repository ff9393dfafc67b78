"""Run with `python3 -m unittest`."""

import json
import unittest

from pintle.testing import reconcile
from plugin import operator

SAMPLE = json.loads(r"""PLUGIN_SAMPLE""")


class PluginTest(unittest.TestCase):
    def test_the_sample_gets_a_config_map(self) -> None:
        desired = reconcile(operator, SAMPLE)
        self.assertEqual([child.name for child in desired.children], ["sample"])
