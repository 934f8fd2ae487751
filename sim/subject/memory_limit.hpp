#pragma once

#include "sim/subject/simulation.hpp"

namespace gradrig {

/// A low estimate of the memory that one simulation holds at its peak.
double estimated_bytes(const Scenario& scenario, const Subject& subject, Detail detail);

/// What the machine, its control group and its ulimits allow each of that many processes.
double available_bytes(int processes = 1);

/// Throws MachineError if `bytes` exceeds available_bytes().
void require_memory(double bytes, int processes = 1);

/// Whether a run's tensors take hundreds of megabytes, with the copies that its checks make.
bool is_large(const Scenario& scenario);

/// Call after a large run, since glibc would keep the memory that each thread has freed.
void return_free_memory();

}  // namespace gradrig
