# The commands as functions: options in, a result out, and no printing.
gradrig_sources(sources . isolation)
add_library(gradrig_api STATIC ${sources})
gradrig_share_headers(gradrig_api api)
gradrig_compile_quickly(gradrig_api)
target_link_libraries(gradrig_api PUBLIC gradrig_bugs gradrig_training PRIVATE gradrig_sanitize ${CMAKE_DL_LIBS})
