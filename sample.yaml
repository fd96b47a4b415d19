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
      - CONFIG_EXECUTORCH_LINK_RTT=y
  sample.rushlight.live:
    timeout: 600
    platform_allow:
      - mps3/corstone300/an547
    harness_config:
      pytest_root:
        - tests/zephyr/pytest/test_live.py
    extra_configs:
      - CONFIG_SHELL=y
      - CONFIG_LOG=y
  sample.rushlight.u55:
    timeout: 300
    platform_allow:
      - mps3/corstone300/an547
    extra_configs:
      - CONFIG_ETHOS_U=y
      - CONFIG_ETHOS_U55_128=y
  sample.rushlight.u65:
    slow: true
    timeout: 300
    platform_allow:
      - mps3/corstone300/an547
    extra_configs:
      - CONFIG_ETHOS_U=y
      - CONFIG_ETHOS_U65_256=y
  sample.rushlight.u85:
    slow: true
    timeout: 300
    platform_allow:
      - mps3/corstone300/an547
    extra_configs:
      - CONFIG_ETHOS_U=y
      - CONFIG_ETHOS_U85_256=y
  # Running these needs Arm's licensed simulator.
  sample.rushlight.fvp:
    slow: true
    build_only: true
    platform_allow:
      - mps3/corstone300/fvp
      - mps4/corstone320/fvp
    extra_configs:
      - CONFIG_ETHOS_U=y
  sample.rushlight.fvp.mobilenet_v2:
    slow: true
    build_only: true
    platform_allow:
      - mps3/corstone300/fvp
    extra_configs:
      - CONFIG_ETHOS_U=y
      - CONFIG_EXECUTORCH_MODEL="models/bench/mobilenet_v2.py"
      - CONFIG_EXECUTORCH_LINK_INPUTS=n
