cmake_minimum_required(VERSION 3.20.0)

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(rushlight_features)

foreach(file tally.pte batch.pte batch.ptd extended.pte)
  generate_inc_file_for_target(app "${CMAKE_CURRENT_SOURCE_DIR}/../../programs/${file}"
    "${ZEPHYR_BINARY_DIR}/include/generated/${file}.inc"
  )
endforeach()
target_sources(app PRIVATE extensions.c main.c)
