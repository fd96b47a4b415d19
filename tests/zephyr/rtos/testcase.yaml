tests:
  rushlight.c.rtos:
    tags: rushlight
    timeout: 300
    platform_allow:
      - mps3/corstone300/an547
