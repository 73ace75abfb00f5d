RECIPE = """\
from loopwright import steps

def recipe(nest, choose):
    choose.one_of("n", range(10**12))
    choose.permutation("order", range(12))
    return steps.unroll(nest, "k", 2)
"""


def test_set_takes_values_of_offers_that_are_too_many_to_list(project):
    project.write(RECIPE, "wide.py")
    command, order = ("transform", "main.c", "--recipe", "wide.py"), "11,10,0,1,2,3,4,5,6,7,8,9"
    (region,) = project.regions(*command, "--set", "n=999999999998", "--set", f"order={order}")
    assert [choice["value"] for choice in region["choices"]] == [10**12 - 2, [11, 10, *range(10)]]
    assert "0 | ... | 999999999999" in project.run(*command, "--set", "n=-1", status=2)[1]
    assert "cannot be" in project.run(*command, "--set", "order=1,0", status=2)[1]
