# Zephyr wants a variant after mps3/corstone300. The one that QEMU emulates is an547.
if("${BOARD}${BOARD_QUALIFIERS}" STREQUAL "mps3/corstone300")
  string(APPEND BOARD_QUALIFIERS /an547)
endif()
