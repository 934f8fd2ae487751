# A result as text, JSON, JUnit XML and HTML.
gradrig_sources(sources . commands html)
add_library(gradrig_report STATIC ${sources})
gradrig_share_headers(gradrig_report report)
gradrig_compile_quickly(gradrig_report)
target_compile_definitions(gradrig_report PUBLIC GRADRIG_VERSION="${PROJECT_VERSION}")
target_link_libraries(gradrig_report PUBLIC gradrig_api PRIVATE nlohmann_json::nlohmann_json)

file(READ html/style.css style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/style.css)
file(CONFIGURE OUTPUT generated/style.inc CONTENT "R\"css(@style@)css\"\n" @ONLY)
target_include_directories(gradrig_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
