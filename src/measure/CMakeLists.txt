add_subdirectory(transfer)
add_subdirectory(serving)
