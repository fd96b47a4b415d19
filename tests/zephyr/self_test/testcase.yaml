tests:
  rushlight.c.self_test:
    tags: rushlight
    platform_allow:
      - mps3/corstone300/an547
    harness: console
    harness_config:
      type: multi_line
      regex:
        - "TEST: BundleIO index\\[0\\] Test_result: PASS"
        - "TEST: BundleIO index\\[1\\] Test_result: PASS"
        - "TEST: BundleIO index\\[0\\] Test_result: PASS"
        - "totals 11 and 44"
