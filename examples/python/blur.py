"""A recipe in Python that mixes its own steps with a rule. Try: loopwright tune blur.c --recipe blur.py -- 2000"""

from loopwright import Chooser, Nest, rules, steps


def recipe(nest: Nest, choose: Chooser) -> Nest:
    nest = steps.permute(nest, ["y", "tap", "x"])
    if choose.flag("strips", first=False):
        # The rows under the filter then stay in the nearest cache.
        nest = steps.strip_mine(nest, "x", choose.one_of("width", [256, 512, 1024], first=512))
        nest = steps.permute(nest, ["x_tile", "y", "tap", "x"])
    # The rule jams the taps and vectorises x. It makes its own choices, but for those that are fixed here.
    return rules.along_rows(nest, choose.fixing({"order": "tap,x", "prefetch_lines": 0}), loop="tap")
