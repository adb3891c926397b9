#include "solvers/newton/panel.hpp"

namespace structsparse {
namespace {

std::vector<Index> padded_starts(std::span<const Index> starts) {
  std::vector<Index> padded{0};
  for (std::size_t t = 1; t < starts.size(); ++t)
    padded.push_back(padded.back() + Panel::line * ceil_div(starts[t] - starts[t - 1], Panel::line));
  return padded;
}

}  // namespace

Panel::Panel(const Loss& loss)
    : starts(padded_starts(loss.unpenalised.starts)),
      sample_starts_(loss.unpenalised.starts),
      basis_(loss.unpenalised.size() * length()) {
  for (double weight : loss.weights) roots_.push_back(std::sqrt(weight));
  const Columns& z = loss.unpenalised;
  for (Index k = 0; k < z.size(); ++k)
    lay_out([&](Index i) { return roots_[i] * z.values[k * z.length() + i]; }, basis_.data() + k * length());
}

std::vector<const double*> Panel::load(const WorkingSet& set, std::span<const Id> places, const Stop& stop) {
  std::vector<Id> rising(places.begin(), places.end()), wanted, missing;
  std::ranges::sort(rising);
  for (Id place : rising) {
    wanted.push_back(set.columns()[place]);
    if (!kept_.contains(wanted.back())) missing.push_back(place);
  }
  if (2 * (kept_.size() + missing.size()) > 3 * places.size() + 128)
    std::erase_if(kept_, [&](const auto& entry) { return !std::ranges::binary_search(wanted, entry.first); });

  const Columns basis = unpenalised();
  for_each_tile(set.design(), missing, 24, stop, [&](Index first, const MatrixView<double>& tile) {
    for (Index k = 0; k < tile.columns; ++k) {
      Column& kept = kept_.emplace(set.columns()[missing[first + k]], length()).first->second;
      const std::span column(kept.data(), length());
      lay_out([&](Index i) { return roots_[i] * tile(i, k); }, column.data());
      basis.add_to(column, basis.dots(column), -1);
    }
  });
  std::vector<const double*> columns;
  for (Id place : places) columns.push_back(kept_.at(set.columns()[place]).data());
  return columns;
}

}  // namespace structsparse
