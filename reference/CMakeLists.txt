# Options, plans and bookkeeping, with no arithmetic on gradients. The GPU back end shares these.
add_library(gradrig_plans STATIC
  plans/composition.cpp plans/designs.cpp plans/exchanges.cpp plans/memories.cpp plans/pipeline.cpp
  plans/powersgd_keeper.cpp plans/powersgd_options.cpp plans/powersgd_plan.cpp
  plans/quantiser_designs.cpp plans/sign_designs.cpp plans/sparse_designs.cpp plans/torch_random.cpp)
target_link_libraries(gradrig_plans PUBLIC gradrig_sim)

add_library(gradrig_reference STATIC
  allreduce.cpp matrices.cpp powersgd.cpp powersgd_comparison.cpp powersgd_contract.cpp
  products.cpp torch_powersgd.cpp pipeline_comparison.cpp pipeline_contract.cpp registry.cpp
  codecs/fenced.cpp codecs/host_arithmetic.cpp codecs/quantisers.cpp codecs/signs.cpp
  codecs/sparse.cpp)
gradrig_vectorize(products.cpp codecs/host_arithmetic.cpp codecs/sparse.cpp)
target_link_libraries(gradrig_reference PUBLIC gradrig_plans Eigen3::Eigen)
