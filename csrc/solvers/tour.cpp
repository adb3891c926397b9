#include "solvers/tour.hpp"

#include <map>
#include <numeric>

#include "base/threads.hpp"

namespace structsparse {
namespace {

/// The logs of the level and of each strength's ratio to it.
using Place = std::array<double, 7>;

Place place_of(const Problem& problem) {
  const Strengths& s = problem.strengths;
  const auto share = [&](double strength) { return 3 * std::log(std::max(strength / penalty_level(s), 1e-6)); };
  return {std::log(penalty_level(s)), share(s.l1),    share(s.l2),    share(s.group),
          share(s.net + s.graphnet),  share(s.trace), share(s.tv) / 3};
}

double distance(const Place& a, const Place& b) { return std::sqrt(squared_distance(a, b.data())); }

std::vector<Problem*> nearest_first(std::span<Problem* const> problems) {
  std::vector<std::pair<Place, Problem*>> left;
  for (Problem* problem : problems) left.emplace_back(place_of(*problem), problem);
  std::vector<Problem*> tour;
  auto next = std::ranges::max_element(left, {}, [](const auto& each) { return each.first; });
  while (!left.empty()) {
    const Place here = next->first;
    tour.push_back(next->second);
    left.erase(next);
    next = std::ranges::min_element(left, {}, [&](const auto& each) { return distance(here, each.first); });
  }
  return tour;
}

}  // namespace

double penalty_level(const Strengths& s) {
  const double threshold = s.l1 + s.group + s.trace;
  return threshold > 0 ? threshold : s.l2;
}

double penalty_distance(const Problem& a, const Problem& b) { return distance(place_of(a), place_of(b)); }

void follow_tours(std::span<Problem* const> problems, const std::function<void(std::span<Problem* const>)>& follow) {
  constexpr Index shortest = 16;  // a tour's cold start costs as much as several points
  std::map<const double*, std::vector<Problem*>> by_loss;
  for (Problem* problem : problems) by_loss[problem->loss.targets.data()].push_back(problem);
  std::vector<std::span<Problem* const>> tours;
  for (auto& [targets, tour] : by_loss) {
    tour = nearest_first(tour);
    const Index size = std::ssize(tour), pieces = std::clamp<Index>(size / shortest, 1, available_threads());
    for (Index k = 0; k < pieces; ++k)
      tours.emplace_back(tour.begin() + k * size / pieces, tour.begin() + (k + 1) * size / pieces);
  }
  parallel_tasks(std::ssize(tours), true, [&](Index k) { follow(tours[k]); });
}

std::vector<Id> leading_columns(const Vector& priority, Index count) {
  std::vector<Id> columns(priority.size());
  std::iota(columns.begin(), columns.end(), 0);
  if (count >= std::ssize(priority)) return columns;
  Vector ranked = priority;
  std::ranges::nth_element(ranked, ranked.begin() + count, std::greater{});
  std::erase_if(columns, [&, least = ranked[count]](Id j) { return priority[j] < least; });
  return columns;
}

}  // namespace structsparse
