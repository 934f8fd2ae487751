gradrig_sources(sources base collectives scenario scenario/events step subject)
add_library(gradrig_sim STATIC ${sources})
gradrig_share_headers(gradrig_sim sim)
gradrig_register_folder(gradrig_sim scenario/events EventType)
gradrig_vectorize(base/dtypes.cpp base/tensor.cpp base/vectors.cpp collectives/ring.cpp
  scenario/gradients.cpp step/rounding.cpp)
target_include_directories(gradrig_sim PUBLIC $<INSTALL_INTERFACE:include>)
target_compile_features(gradrig_sim PUBLIC cxx_std_20)
target_link_libraries(gradrig_sim
  PUBLIC fmt::fmt
  PRIVATE $<BUILD_INTERFACE:Boost::headers> Eigen3::Eigen Threads::Threads ${CMAKE_DL_LIBS})
