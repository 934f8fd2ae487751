add_library(gradrig_training STATIC network.cpp training.cpp)
gradrig_share_headers(gradrig_training training)
target_link_libraries(gradrig_training PUBLIC gradrig_datasets PRIVATE Eigen3::Eigen)
