# An application that knows Rushlight only as a module. `cargo xtask twister` copies it out of the
# repository before building it.

cmake_minimum_required(VERSION 3.20.0)

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(rushlight_rust_app)

rushlight_cargo_application()
