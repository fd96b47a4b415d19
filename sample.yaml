sample:
  name: Rushlight
  description: Classifies handwritten digits with a PyTorch model, and streams the results
common:
  tags: rushlight
  timeout: 120
  harness: pytest
  harness_config:
    pytest_root:
      - tests/zephyr/pytest/test_sample.py
tests:
  sample.rushlight.uart:
    platform_allow:
      - mps3/corstone300/an547
      - mps2/an521/cpu0
  sample.rushlight.rtt:
    platform_allow:
      - mps3/corstone300/an547
    extra_configs:
      - CONFIG_SAMPLE_STREAM_RTT=y
