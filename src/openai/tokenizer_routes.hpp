#pragma once

#include "openai/job.hpp"

// The routes by which a client borrows the model's tokenizer, in vLLM's shapes. The first two block.
namespace baton::openai {

OrRefusal<http::Response> answer_tokenize(std::string_view body, const ServedModel& model);
OrRefusal<http::Response> answer_detokenize(std::string_view body, const ServedModel& model);
http::Response tokenizer_info(const ServedModel& model);

}  // namespace baton::openai
