# A project of its own, which uses an installed Baton:
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples

cmake_minimum_required(VERSION 4.4)
project(baton_examples LANGUAGES CXX)

find_package(baton 0.1 REQUIRED)

add_executable(read_blocks read_blocks.cpp)
target_link_libraries(read_blocks PRIVATE baton::transfer)
