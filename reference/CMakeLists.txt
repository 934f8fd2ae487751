gradrig_sources(sources . codecs contracts formulas methods optimizers powersgd)
add_library(gradrig_reference STATIC ${sources})
gradrig_share_headers(gradrig_reference reference)
gradrig_register_folder(gradrig_reference methods Method)
gradrig_vectorize(codecs/host_arithmetic.cpp codecs/lists.cpp contracts/powersgd_comparison.cpp
  powersgd/products.cpp)
target_link_libraries(gradrig_reference PUBLIC gradrig_compressors Eigen3::Eigen)
