import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from oculo_learner.vision.quantiles import quantile


@given(arrays(float, array_shapes(max_dims=2, max_side=9), elements=st.floats(-1e3, 1e3)), st.floats(0, 1))
def test_a_quantile_is_numpys(values, share):
    assert np.allclose(quantile(values, share), np.quantile(values, share, axis=0))
