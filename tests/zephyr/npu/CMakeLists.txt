cmake_minimum_required(VERSION 3.20.0)

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(rushlight_npu)

set(digits "${ZEPHYR_RUSHLIGHT_MODULE_DIR}/models/digits")
set(generated "${ZEPHYR_BINARY_DIR}/include/generated")

target_sources(app PRIVATE baked.c ../c_app/src/digits.c)
target_include_directories(app PRIVATE ../c_app/src)
generate_inc_file_for_target(app "${digits}/images.bin" "${generated}/images.inc")
generate_inc_file_for_target(app "${digits}/labels.bin" "${generated}/labels.inc")

if(CONFIG_EXECUTORCH_LOAD)
  rushlight_export(digits_program "${digits}.py" digits.pte)
  rushlight_export(other_program "${digits}.py" other.pte --memory-mode=Sram_Only)
  foreach(name digits other)
    generate_inc_file_for_target(app "${CMAKE_CURRENT_BINARY_DIR}/${name}.pte" "${generated}/${name}.inc")
  endforeach()
  target_sources(app PRIVATE loaded.c)
endif()
