"""Chooses the tests of one run."""

import re
from collections.abc import Iterable

from rushlight.suite.settings import Settings

# Tests that export quickly, from each family of operators and for each class of result.
SAMPLE = {
    "test_abs_edge_cases",
    "test_adaptive_avgpool2d_dtype",
    "test_adaptive_maxpool2d_dtype",
    "test_add_dtype",
    "test_add_f32_bcast_second",
    "test_amax_dtype",
    "test_argmax_dtype",
    "test_avgpool2d_padding",
    "test_cat_dimensions",
    "test_conv1d_basic",
    "test_conv2d_depthwise",
    "test_conv2d_padding_modes",
    "test_convtranspose2d_basic",
    "test_divide_dtype",
    "test_embedding_dtype",
    "test_gelu_dtype",
    "test_hardswish_dtype",
    "test_index_put_accumulate",
    "test_linear_feature_sizes",
    "test_maxpool2d_ceil_mode",
    "test_mean_dtype",
    "test_multiply_dtype",
    "test_permute_4d",
    "test_relu_f32_inplace",
    "test_split_dtype",
    "test_upsample_bilinear2d_dtype",
}


def select(tests: Iterable[str], settings: Settings) -> set[str]:
    chosen = sorted(
        test
        for test in set(tests)
        if re.search(settings.filter, test) and (not settings.sample or function_name(test) in SAMPLE)
    )
    # Neighbours cost about the same, so dealing them out in turn evens the shards.
    return set(chosen[settings.shard - 1 :: settings.shards])


def function_name(test: str) -> str:
    return test.partition("[")[0].rpartition("::")[2]
