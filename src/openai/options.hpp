#pragma once

#include "openai/fields.hpp"
#include "openai/job.hpp"

namespace baton::openai {

/// Reads into `job` every option that does not depend on the prompt: sampling, stops, log-probabilities and streaming.
void read_options(Fields& request, std::size_t vocabulary_size, Job& job);

}  // namespace baton::openai
