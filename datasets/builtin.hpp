#pragma once

#include "datasets/formats/samples_csv.hpp"
#include "datasets/recording.hpp"

// Models, traces and training data, by built-in name or by path. A file wins over a built-in.

namespace gradrig {

std::vector<std::string> builtin_models();
std::vector<std::string> builtin_traces();
std::vector<std::string> builtin_tables();

/// These throw InputError, which names the file. A trace or a checkpoint also serves as a model.
/// `notes` gets what the reader ignored or assumed.
Model load_model(const std::string& name_or_path, std::vector<std::string>* notes = nullptr);
Recording load_trace(const std::string& name_or_path);
Samples load_samples(const std::string& name_or_path, const std::string& label_column);

}  // namespace gradrig
