# find_package(tslock) gives tslock::tslock, which is shared, and tslock::tslock_static.

if(TARGET tslock::tslock)
  return()
endif()

get_filename_component(_tslock_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_tslock_prefix "${_tslock_prefix}/../../.." ABSOLUTE)

add_library(tslock::tslock SHARED IMPORTED)
set_target_properties(tslock::tslock PROPERTIES
  IMPORTED_LOCATION "${_tslock_prefix}/lib/libtslock.so.0"
  IMPORTED_SONAME libtslock.so.0
  INTERFACE_INCLUDE_DIRECTORIES "${_tslock_prefix}/include")

# tslock's threads run on after dlclose, so a plugin that contains it must stay mapped.
add_library(tslock::tslock_static STATIC IMPORTED)
set_target_properties(tslock::tslock_static PROPERTIES
  IMPORTED_LOCATION "${_tslock_prefix}/lib/libtslock.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_tslock_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m;-Wl,-z,nodelete")

unset(_tslock_prefix)
