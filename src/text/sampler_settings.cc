#include "src/text/sampler_settings.h"

#include <cmath>

#include "src/base/error.h"

namespace weft {

void SamplerSettings::Check() const {
  Require(std::isfinite(temperature) && temperature >= 0,
          "temperature must be finite and at least 0, not ", temperature);
  Require(top_p >= 0 && top_p <= 1, "top-p must be from 0 to 1, not ", top_p);
  Require(min_p >= 0 && min_p <= 1, "min-p must be from 0 to 1, not ", min_p);
  Require(std::isfinite(repetition_penalty) && repetition_penalty > 0,
          "the repetition penalty must be finite and above 0, not ", repetition_penalty);
  Require(std::isfinite(presence_penalty), "the presence penalty must be finite, not ",
          presence_penalty);
  Require(std::isfinite(frequency_penalty), "the frequency penalty must be finite, not ",
          frequency_penalty);
}

}  // namespace weft
