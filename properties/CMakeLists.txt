# It links no compressor, so no property can come to know one.
gradrig_sources(sources . cases checks checks/laws job search state traits values)
add_library(gradrig_properties STATIC ${sources})
gradrig_share_headers(gradrig_properties properties)
gradrig_register_folder(gradrig_properties checks Property)
target_link_libraries(gradrig_properties PUBLIC gradrig_sim rapidcheck PRIVATE Eigen3::Eigen)

gradrig_sources(sources bugs)
add_library(gradrig_bugs STATIC ${sources})
target_link_libraries(gradrig_bugs PUBLIC gradrig_properties gradrig_reference)
