#pragma once

#include "measure/transfer/conversation.hpp"
#include "measure/transfer/measurement.hpp"

/// Each test has a side that drives and reports, and one that follows. Both are given the same valid plan.
namespace baton::perf {

Result<> drive_messages(Conversation& conversation, const Plan& plan, const Reporter& report);
Result<> follow_messages(Conversation& conversation, const Plan& plan);

Result<> drive_blocks(Conversation& conversation, const Plan& plan, const Reporter& report);
Result<> follow_blocks(Conversation& conversation, const Plan& plan);

}  // namespace baton::perf
