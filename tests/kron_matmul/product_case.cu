#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/product_case.hpp>
#include <tests/kron_matmul/reference.hpp>
#include <tests/support/testing.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <optional>
#include <sstream>

namespace kronkit::test {
namespace {

/// The vectors of X repeat after this many, so that the reference of a large case is cheap.
constexpr index_t distinct_vectors = 13;

std::string describe(const product_case& job) {
  std::ostringstream text;
  const auto note = [&](bool is_set, const char* word) { text << (is_set ? word : ""); };
  for (const factor_spec& f : job.factors) {
    note(f.nested, "+");
    note(f.kind == factor_kind::identity, "I");
    note(f.kind == factor_kind::diagonal, "D");
    text << f.out << "<-" << f.in;
    note(f.batched, ",batched");
    note(f.conjugated, ",conj");
    note(f.real, ",real");
    text << ' ';
  }
  text << "on " << job.batch << " x " << job.vectors << " vectors";
  note(job.sum, " sum");
  note(job.as_grid, " kron_apply");
  note(!job.on_left, " X*K");
  note(job.shared_x, " shared-X");
  note(job.conjugated_x, " conj(X)");
  note(job.transposed_operator, " transposed(K)");
  note(job.conjugated_operator, " conj(K)");
  note(job.has_alpha, " alpha");
  note(job.has_beta, " beta");
  note(job.in_place, " in-place");
  note(job.lends_workspace, " lent");
  note(job.repeats, " repeating");
  note(job.non_finite > 0, " non-finite");
  note(job.imbalance > 0, " imbalanced");
  note(job.math == math_mode::ffma, " ffma");
  note(job.math == math_mode::bf16x6, " bf16x6");
  note(job.math == math_mode::bf16x3, " bf16x3");
  return text.str();
}

index_t terms_per_result(const factor_spec& f) {
  return f.kind == factor_kind::dense ? f.in : static_cast<index_t>(f.kind == factor_kind::diagonal);
}

/// Two of the largest intermediate, and nothing for small square factors when beta is 0. A long sum may be split.
std::size_t promised_workspace(const product_case& job, std::size_t element_bytes) {
  constexpr index_t surely_on_chip = 32;
  constexpr std::size_t for_alignment = 1024;
  index_t largest = job.batch * job.vectors;
  std::size_t for_splits = 0;
  std::size_t for_parts = 0;
  bool needs_none = !job.has_beta && !(job.sum && job.in_place);
  for (const factor_spec& f : job.factors) {
    largest *= std::max(f.in, f.out);
    for_splits = terms_per_result(f) >= 256 ? std::size_t{32} << 20U : for_splits;
    if (job.math == math_mode::bf16x6 || job.math == math_mode::bf16x3) {
      const std::size_t floats = element_bytes / 4;
      for_parts = std::max(for_parts, 6 * (floats * terms_per_result(f) + 64) * (floats * f.out * 5 / 4 + 32));
    }
    needs_none = needs_none && f.in == f.out && terms_per_result(f) <= surely_on_chip && !(job.sum && f.nested);
  }
  return needs_none ? 0 : 2 * largest * element_bytes + std::max(for_splits, for_parts) + for_alignment;
}

layout draw_layout(storage kind, rng& random, const shape& extents) {
  if (kind == storage::contiguous_vectors) {
    return packed(extents);
  }
  if (kind == storage::offset_vectors) {
    return with_gaps_between_rows(random, extents);
  }
  return kind == storage::interleaved_vectors ? packed_by_columns(extents) : random_layout(random, extents);
}

/// [batch, vectors, length], or for a grid [batch, index 1, ..., index N].
shape operand_extents(const product_case& job, index_t factor_spec::* side, bool batched) {
  if (!job.as_grid) {
    return batched ? shape{job.batch, job.vectors, job.size(side)} : shape{job.vectors, job.size(side)};
  }
  shape extents(job.factors.size() + 1, job.batch);
  std::transform(job.factors.begin(), job.factors.end(), extents.begin() + 1, [&](auto& f) { return f.*side; });
  return extents;
}

template <class T>
class trial {
 public:
  trial(const product_case& job, rng& random) : job_(job), random_(random) {
    for (const factor_spec& spec : job.factors) {
      if (spec.real) {
        add_factor<part_t<T>>(spec);
      } else {
        add_factor<T>(spec);
      }
    }
    const double owed = std::ldexp(1.0, -excess_);
    alpha_ = job.has_alpha ? random_value<scalar>(random, 2 * owed) : make_value<scalar>(owed);
    beta_ = job.has_beta ? random_value<scalar>(random, 2) : make_value<scalar>(0);
  }

  outcome run() {
    std::vector<T> x_values = draw_x();
    const std::vector<T> old_y =
        job_.in_place ? x_values
                      : random_values<T>(random_, job_.has_beta ? job_.batch * job_.vectors * job_.out() : 0);
    rng same_draws = random_;
    const layout y_layout = draw_layout(job_.layout, random_, operand_extents(job_, &factor_spec::out, true));
    layout x_layout = draw_layout(job_.layout, job_.layout == storage::random ? random_ : same_draws,
                                  operand_extents(job_, &factor_spec::in, !job_.shared_x));
    repeat_some(random_, job_.repeats ? x_layout.extents.size() : 0, x_layout, x_values);
    const device_array<T> y = output(y_layout, old_y);
    const device_array<T> separate_x = job_.in_place ? output<T>(packed({0})) : input(x_layout, x_values);
    const device_array<T>& x = job_.in_place ? y : separate_x;

    testing::AssertionResult verdict = testing::AssertionSuccess();
    detail::kron_matmul::current_steering = job_.steer;
    try {
      if (job_.sum) {
        call(as_asked(kronecker_sum(terms_)), x, y);
      } else {
        call(as_asked(kronecker(terms_)), x, y);
      }
      verdict = !is_wanted() ? verdict : matches(y.read(), expected(x_values, old_y), bound());
    } catch (const std::exception& error) {
      verdict = testing::AssertionFailure() << error.what();
    }
    detail::kron_matmul::current_steering = {};
    if (verdict && workspace_bytes_ > promised_workspace(job_, sizeof(T))) {
      verdict = testing::AssertionFailure() << "it asks for " << workspace_bytes_ << " bytes of workspace";
    }
    verdict << "\n  " << type_name<T>() << ' ' << describe(job_) << "\n  X " << x.where().describe() << "; Y "
            << y_layout.describe() << '\n'
            << plan_;
    return {verdict, plan_};
  }

 private:
  using number = reference_t<T>;
  using scalar = std::conditional_t<sizeof(T) == 2, float, T>;

  /// Spreads the case's Infs and NaNs over X and the factors.
  template <class U>
  void spoil(std::vector<U>& values, index_t count) {
    if constexpr (!std::is_integral_v<U>) {
      using limits = std::numeric_limits<double>;
      for (index_t i = 0; i < count && !values.empty(); ++i) {
        const auto last = static_cast<index_t>(values.size()) - 1;
        values[random_.pick({0, last, random_.between(0, last)})] =
            make_value<U>(random_.one_in(2) ? limits::infinity() : limits::quiet_NaN());
      }
    }
  }

  template <class U>
  void add_factor(const factor_spec& spec) {
    const factor<T> next = spec.kind == factor_kind::identity ? identity<T>(spec.in) : stored_factor<U>(spec);
    if (spec.kind == factor_kind::identity) {
      entries_.emplace_back();
    }
    if (spec.nested) {
      terms_.back() = kronecker(terms_.back(), next);
    } else {
      terms_.push_back(next);
    }
  }

  /// The product of the factors so far stays as near to its true size as each of them.
  int draw_excess() {
    const int most = job_.imbalance;
    const auto next = static_cast<int>(
        most == 0 ? 0 : random_.between(std::max(-most, -most - excess_), std::min(most, most - excess_)));
    excess_ += next;
    return next;
  }

  /// Scaled to keep the size of the data, which a 16-bit type could otherwise not hold.
  template <class U>
  factor<T> stored_factor(const factor_spec& spec) {
    const bool is_dense = spec.kind == factor_kind::dense;
    shape extents = is_dense ? shape{spec.out, spec.in} : shape{spec.in};
    extents.insert(extents.begin(), spec.batched ? 1 : 0, job_.batch);
    const index_t terms = std::max<index_t>(terms_per_result(spec), 1);
    const index_t spacing = job_.sparse ? (terms + 1) / 2 : 1;
    const double scale =
        std::ldexp(std::sqrt(3.0 * static_cast<double>(spacing) / static_cast<double>(terms)), draw_excess());
    std::vector<U> values(element_count(extents));
    for (U& value : values) {
      value = random_.one_in(spacing) ? random_value<U>(random_, scale) : make_value<U>(0);
    }
    spoil(values, job_.non_finite > 1 && random_.one_in(3) ? 1 : 0);
    layout where = draw_layout(job_.layout, random_, extents);
    repeat_some(random_, job_.repeats ? extents.size() : 0, where, values);

    std::vector<number>& entries = entries_.emplace_back(to_reference(values));
    if (spec.conjugated != job_.conjugated_operator) {
      std::transform(entries.begin(), entries.end(), entries.begin(), [](const number& z) { return conjugate(z); });
    }
    device_array<U> array = input(where, values);
    const auto conjugated_if_asked = [&](const factor<T>& f) { return spec.conjugated ? conjugated(f) : f; };
    const auto matrix = [&](auto view) -> factor<T> {
      const auto oriented = [&](auto v) { return stores_transposes() ? factor<T>(transposed(v)) : factor<T>(v); };
      return spec.conjugated ? oriented(conjugated(view)) : oriented(view);
    };
    factor<T> made;
    if (is_dense) {
      made = spec.batched ? matrix(array.template view<3>()) : matrix(array.template view<2>());
    } else {
      made =
          conjugated_if_asked(spec.batched ? diagonal(array.template view<2>()) : diagonal(array.template view<1>()));
    }
    arrays_.push_back(std::move(array));
    return made;
  }

  [[nodiscard]] bool is_wanted() const { return plan_.find(job_.wanted) != std::string::npos; }
  [[nodiscard]] bool stores_transposes() const { return job_.on_left == job_.transposed_operator; }

  template <class Operator>
  [[nodiscard]] Operator as_asked(const Operator& K) const {
    if (job_.transposed_operator) {
      return job_.conjugated_operator ? adjoint(K) : transposed(K);
    }
    return job_.conjugated_operator ? conjugated(K) : K;
  }

  std::vector<T> draw_x() {
    const index_t length = job_.in();
    std::vector<T> values((job_.shared_x ? 1 : job_.batch) * job_.vectors * length);
    std::vector<T> cycle = random_values<T>(random_, std::min<index_t>(values.size(), distinct_vectors * length));
    spoil(cycle, job_.non_finite);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = cycle[i % cycle.size()];
    }
    return values;
  }

  std::vector<number> product(index_t entry, const T* x) const {
    std::vector<reference_factor<number>> factors;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const factor_spec& spec = job_.factors[i];
      factors.push_back({spec, entries_[i].data() + (spec.batched ? entry * spec.out * terms_per_result(spec) : 0)});
    }
    std::vector<number> vector(job_.in());
    for (std::size_t i = 0; i < vector.size(); ++i) {
      vector[i] = job_.conjugated_x ? conjugate(to_reference(x[i])) : to_reference(x[i]);
    }
    vector = apply_operator(job_, factors, vector);
    for (number& element : vector) {
      element = to_reference(alpha_) * element;
    }
    return vector;
  }

  [[nodiscard]] std::vector<number> expected(const std::vector<T>& x, const std::vector<T>& old_y) const {
    const bool own_factors = std::any_of(job_.factors.begin(), job_.factors.end(), [](auto& f) { return f.batched; });
    std::vector<number> y;
    y.reserve(job_.batch * job_.vectors * job_.out());
    std::vector<number> known[distinct_vectors];
    for (index_t entry = 0; entry < job_.batch; ++entry) {
      for (index_t v = 0; v < job_.vectors; ++v) {
        const index_t which = ((job_.shared_x ? 0 : entry) * job_.vectors + v) % distinct_vectors;
        if (known[which].empty() || (own_factors && v < distinct_vectors)) {
          known[which] = product(entry, x.data() + which * job_.in());
        }
        y.insert(y.end(), known[which].begin(), known[which].end());
      }
    }
    for (std::size_t i = 0; job_.has_beta && i < y.size(); ++i) {
      y[i] = y[i] + to_reference(beta_) * to_reference(old_y[i]);
    }
    return y;
  }

  [[nodiscard]] error_bound bound() const {
    index_t operations = 2;  // alpha and beta
    double growth = 2;       // of a 16-bit underflow, on its way through alpha and the factors
    index_t roundings = 0;
    for (const factor_spec& f : job_.factors) {
      if (f.kind == factor_kind::identity && !job_.sum) {
        continue;
      }
      ++roundings;
      operations += terms_per_result(f) + (job_.sum ? 1 : 0);
      operations += job_.math == math_mode::bf16x3 ? 3 * 256 : 0;  // It drops three products of up to 2^-16.
      growth *= std::sqrt(3 * static_cast<double>(std::max<index_t>(terms_per_result(f), 1)));
    }
    error_bound allowed = rounding_bound<T>(operations, std::max<index_t>(roundings, 1));
    allowed.absolute *= growth;
    return allowed;
  }

  template <class Operator>
  void call(const Operator& K, const device_array<T>& x, const device_array<T>& y) {
    if (!job_.as_grid && job_.shared_x) {
      multiply(K, x.template view<2>(), y.template view<3>());
    } else if (!job_.as_grid && job_.conjugated_x) {
      multiply(K, conjugated(x.template view<3>()), y.template view<3>());
    } else if (!job_.as_grid) {
      multiply(K, x.template view<3>(), y.template view<3>());
    } else if (job_.factors.size() == 1) {
      apply(K, x.template view<2>(), y.template view<2>());
    } else if (job_.factors.size() == 2) {
      apply(K, x.template view<3>(), y.template view<3>());
    } else {
      apply(K, x.template view<4>(), y.template view<4>());
    }
    if (lent_) {
      static_cast<void>(lent_->read());  // Checks its guards.
    }
  }

  template <class Operator, class X, class Y>
  void multiply(const Operator& K, const X& x, const Y& y) {
    const auto run = [&](const auto& left, const auto& right, const auto& out) {
      plan_ = kron_matmul_plan(alpha_, left, right, beta_, out, settings());
      if (is_wanted()) {
        kron_matmul(alpha_, left, right, beta_, out,
                    lend(kron_matmul_workspace_bytes(alpha_, left, right, beta_, out, settings())));
      }
    };
    job_.on_left ? run(K, transposed(x), transposed(y)) : run(x, K, y);
  }

  template <class Operator, class Grid>
  void apply(const Operator& K, const Grid& x, const Grid& y) {
    plan_ = kron_apply_plan(alpha_, K, x, beta_, y, settings());
    kron_apply(alpha_, K, x, beta_, y, lend(kron_apply_workspace_bytes(alpha_, K, x, beta_, y, settings())));
  }

  [[nodiscard]] options settings(device_bytes workspace = {}) const {
    options made{nullptr, workspace};
    made.math = job_.math;
    made.blas = job_.blas;
    return made;
  }

  options lend(std::size_t bytes) {
    workspace_bytes_ = bytes;
    if (!job_.lends_workspace) {
      return settings();
    }
    layout unaligned = packed({static_cast<index_t>((bytes + sizeof(double) - 1) / sizeof(double))});
    unaligned.offset = 1;
    lent_ = output<double>(unaligned);
    return settings({lent_->data(), bytes});
  }

  const product_case& job_;
  rng& random_;
  std::vector<factor<T>> terms_;
  std::vector<device_memory> arrays_;
  std::vector<std::vector<number>> entries_;  ///< Per factor, conjugated as the operator sees them.
  int excess_ = 0;
  std::string plan_;
  scalar alpha_;
  scalar beta_;
  std::size_t workspace_bytes_ = 0;
  std::optional<device_array<double>> lent_;
};

/// std::complex stands for complex float, because its weak alignment lets a layout start half an element late.
template <class Visit>
void for_each_built_type(Visit visit) {
  const auto visit_built = [&](auto... zeros) {
    const auto visit_one = [&](auto zero) {
      if constexpr (is_built<decltype(zero)>()) {
        visit(zero);
      }
    };
    (visit_one(zeros), ...);
  };
  visit_built(f32{}, f64{}, std::complex<float>{}, c128{}, i32{}, i64{}, f16{}, bf16{});
}

}  // namespace

std::vector<std::string> built_types() {
  std::vector<std::string> names;
  for_each_built_type([&](auto zero) { names.emplace_back(type_name<decltype(zero)>()); });
  return names;
}

int built_architecture() { return detail::arch::built_architecture(); }

int outcome::passes_of(const std::string& kernel) const {
  int count = 0;
  std::istringstream lines(plan);
  for (std::string line; std::getline(lines, line);) {
    count += line.rfind(kernel + " (", 0) == 0 ? 1 : 0;
  }
  return count;
}

outcome run_case(const std::string& type, const product_case& job, rng& random) {
  outcome found{testing::AssertionFailure() << type << " is not built", {}};
  for_each_built_type([&](auto zero) {
    if (type == type_name<decltype(zero)>()) {
      found = trial<decltype(zero)>(job, random).run();
    }
  });
  return found;
}

}  // namespace kronkit::test
