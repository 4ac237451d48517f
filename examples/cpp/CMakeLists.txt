cmake_minimum_required(VERSION 3.16)
project(migrate CXX)

find_package(tslock REQUIRED)

add_executable(migrate migrate.cpp)
target_compile_features(migrate PRIVATE cxx_std_17)
target_link_libraries(migrate PRIVATE tslock::tslock)
