# Zephyr wants a variant after mps3/corstone300. The one that QEMU emulates is an547.
if("${BOARD}${BOARD_QUALIFIERS}" STREQUAL "mps3/corstone300")
  string(APPEND BOARD_QUALIFIERS /an547)
endif()

# This is the one file that Zephyr includes between learning the board and choosing compiler flags.
include("${CMAKE_CURRENT_LIST_DIR}/cortex_m85.cmake")
