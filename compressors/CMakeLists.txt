# What both back ends share: options, plans and the codec pipeline, with no arithmetic on gradients.
gradrig_sources(sources codecs powersgd)
add_library(gradrig_compressors STATIC ${sources})
gradrig_share_headers(gradrig_compressors compressors)
target_link_libraries(gradrig_compressors PUBLIC gradrig_sim)
