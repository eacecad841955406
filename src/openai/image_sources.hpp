#pragma once

#include <string>

#include "generation/image.hpp"

namespace baton::openai {

/// What the API needs to put an image in a prompt.
struct ImageSources {
    generation::LayOutImage lay_out;  ///< Empty if there is no projector.
    std::string hosts;                ///< See download_image().
};

}  // namespace baton::openai
