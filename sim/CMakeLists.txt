add_library(gradrig_sim STATIC
  bucketing.cpp calls.cpp comparison.cpp contract.cpp copies.cpp cost.cpp device.cpp dtypes.cpp
  foreign.cpp gradients.cpp group.cpp hook.cpp host_cluster.cpp host_transports.cpp
  installation.cpp memory_limit.cpp model.cpp observation.cpp options.cpp parallel.cpp recipe.cpp
  ring.cpp roll_call.cpp rounding.cpp scenario.cpp scheduler.cpp
  simulation.cpp state.cpp summary.cpp tensor.cpp text.cpp vectors.cpp)
gradrig_vectorize(dtypes.cpp gradients.cpp ring.cpp rounding.cpp tensor.cpp vectors.cpp)
target_include_directories(gradrig_sim PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}>"
  $<INSTALL_INTERFACE:include>)
target_compile_features(gradrig_sim PUBLIC cxx_std_20)
target_link_libraries(gradrig_sim
  PUBLIC fmt::fmt
  PRIVATE Eigen3::Eigen Threads::Threads ${CMAKE_DL_LIBS})
