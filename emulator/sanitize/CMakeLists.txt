# What `gradrig sanitize` shares with the emulator and its compiler.
add_library(gradrig_sanitize STATIC log.cpp process.cpp)
gradrig_share_headers(gradrig_sanitize emulator)
gradrig_compile_quickly(gradrig_sanitize)
target_link_libraries(gradrig_sanitize PUBLIC gradrig_sim PRIVATE nlohmann_json::nlohmann_json)
