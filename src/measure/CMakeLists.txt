add_subdirectory(transfer)
add_subdirectory(serving)
add_subdirectory(accuracy)
