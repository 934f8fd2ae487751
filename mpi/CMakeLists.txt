# A module of its own, so that the program runs where MPI is not installed.
add_library(mpi MODULE module.cpp)
target_link_libraries(mpi PRIVATE gradrig_sim MPI::MPI_C)
target_compile_definitions(mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
gradrig_install_module(mpi)
