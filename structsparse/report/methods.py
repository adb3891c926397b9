"""A methods section, written from the settings that ran."""

from collections.abc import Iterator

import structsparse
from structsparse.report.blocks import Block, Prose, joined
from structsparse.report.findings import Findings, in_sentence
from structsparse.study import Settings
from structsparse.study.zoo import MODELS

_DE_PIERREFEU, _CAO = MODELS["enettv"].reference, MODELS["mtl_net"].reference
_COMBAT = (
    "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray expression data using empirical "
    "Bayes methods. Biostatistics 8, 118-127."
)
_QUANTILE = (
    "Bolstad BM, Irizarry RA, Åstrand M, Speed TP (2003). A comparison of normalization methods for high density "
    "oligonucleotide array data based on variance and bias. Bioinformatics 19, 185-193."
)
_SCIKIT_LEARN = (
    "Pedregosa F, et al. (2011). Scikit-learn: machine learning in Python. Journal of Machine Learning Research 12, "
    "2825-2830."
)
_BASELINES = ("svm", "rf")


class _Citations(dict[str, int]):
    """Works, numbered in the order in which they are first cited."""

    def __call__(self, work: str) -> str:
        return f"[{self.setdefault(work, len(self) + 1)}]"


def methods(study: Findings) -> Iterator[Block]:
    cite = _Citations()
    paragraphs = [
        [*_data(study), *_preprocessing(study.settings, cite)],
        [*_models(study, cite)],
        [*_validation(study, cite), *_analyses(study, cite)],
    ]
    yield Prose(list(map(" ".join, paragraphs)), list(cite), numbered=True)


def notes(study: Findings) -> Iterator[Block]:
    yield Prose(items=[study.worded(note) for note in study.result.notes if not note.warning])


def _data(study: Findings) -> Iterator[str]:
    s, samples, space = study.settings, study.result.samples, study.result.space
    subjects = f" from {samples['subject'].nunique():,} subjects" if samples["subject"].duplicated().any() else ""
    sites = f" at {samples['site'].nunique()} sites" if s.site else ""
    aim = f"predicted {s.target} in"
    if study.result.classes:
        counts = samples["truth"].value_counts().to_dict()
        aim = (
            f"classified {s.positive} (n = {counts[s.positive]:,}) against {s.negative} (n = {counts[s.negative]:,}) in"
        )
    kind = "simulated samples" if s.simulated else "samples"
    yield f"We {aim} {len(samples):,} {kind}{subjects}{sites}, using {space.n_features:,} {space.unit}."
    if s.smooth:
        yield f"Images were smoothed with a Gaussian kernel of {s.smooth:g} mm full width at half maximum."
    if s.voxel_size:
        yield f"Images were resampled to voxels of {s.voxel_size:g} mm."


def _preprocessing(s: Settings, cite: _Citations) -> Iterator[str]:
    steps = []
    if s.match:
        steps.append(f"1:1 propensity matching on {joined(s.match)} (caliper {s.caliper:g})")
    if s.max_missing is not None:
        steps.append(
            f"imputation of missing values, without the features missing in over {100 * s.max_missing:g}% of rows"
        )
    if s.quantile:
        steps.append(f"quantile normalisation {cite(_QUANTILE)}")
    if s.harmonize == "combat":
        steps.append(f"ComBat {cite(_COMBAT)} ({', '.join(_combat_options(s))})")
    elif s.harmonize != "none":
        steps.append(f"{'z-scoring' if s.harmonize == 'zscore' else 'centring'} within each site")
    if s.covariates:
        steps.append(f"removal of {joined(s.covariates)} by linear regression")
    steps.append("scaling of each feature to unit variance")
    listing = joined(steps, ";" if steps[2:] else ",")
    yield f"Preprocessing was learnt on each training set alone, and consisted of {listing}."
    if s.harmonize != "none" and s.holds_sites_out:
        yield "A held-out site was harmonised from its own features, without its labels."


def _combat_options(s: Settings) -> list[str]:
    options = {
        "non-parametric" if s.nonparametric else "parametric": True,
        "means only": s.mean_only,
        "estimated on controls": s.controls_only,
        f"with {s.reference_site} as the reference": s.reference_site,
        f"keeping {joined(s.keep)}": s.keep,
    }
    return [text for text, chosen in options.items() if chosen]


def _models(study: Findings, cite: _Citations) -> Iterator[str]:
    s = study.settings
    described = [
        f"{study.labels[name]}, {MODELS[name].description} {cite(MODELS[name].reference)}" for name in s.models
    ]
    yield f"We {'compared' if described[1:] else 'fitted'} {joined(described, ';')}."
    if s.predictors:
        yield f"Unpenalised predictors were {joined(s.predictors)}."
    if study.result.classes:
        yield f"The two classes were given equal weight{' within each site' if s.site else ''}."
    if own := [study.labels[name] for name in s.models if name not in _BASELINES]:
        loss = "logistic" if study.result.classes else "squared"
        yield f"{joined(own)} used the {loss} loss."
    if set(s.models) != {"rf"}:
        yield f"The stopping rule of outer and final fits was a relative duality gap of {s.tol:g}."
    if unconverged := study.summary["n_unconverged"].sum():
        yield f"Of {study.summary['n_fits'].sum():,} fits, {unconverged:,} did not converge."
    others = f", and scikit-learn {cite(_SCIKIT_LEARN)} for {study.labels['rf']}" if "rf" in s.models else ""
    yield f"We used structsparse {structsparse.__version__} with seed {s.seed}{others}."


def _validation(study: Findings, cite: _Citations) -> Iterator[str]:
    s, result = study.settings, study.result
    n_folds = result.folds["fold"].nunique() // s.repeats
    if s.holds_sites_out:
        outer = f"held out each of the {n_folds} sites in turn"
    elif isinstance(s.folds, str):
        outer = f"held out each of the {n_folds} values of {s.folds} in turn"
    else:
        outer = f"had {n_folds} stratified folds" + (f", drawn {s.repeats} times" if s.repeats > 1 else "")
    yield f"Models were scored by nested cross-validation, whose outer loop {outer}."
    if s.site and not s.holds_sites_out:
        how = "weighted to balance the classes within each site" if result.classes else "taken net of site means"
        yield f"Scores with a chance level were {how}."
    if s.subject:
        yield "No subject was on both sides of any split."
    inner = "the training sites, each left out in turn" if s.inner == "site" else "five stratified inner folds"
    sizes = result.tuning[result.tuning["fold"] == "final"].groupby("model", sort=False).size()
    grids = joined([f"{size} for {study.labels[str(name)]}" for name, size in sizes.items() if size > 1])
    if grids:
        measure = f"{'within-site ' if s.site else ''}{in_sentence(s.tune)}"
        yield f"Penalties were chosen from a grid (points: {grids}) by the mean {measure} over {inner}."
    if s.threshold != 0.5:
        yield f"Models that give a probability called a sample positive above {s.threshold:g}."
    yield (
        "Scores are means over outer folds. Their 95% intervals and p-values come from a jackknife over subjects, with "
        "its variance doubled to allow for the folds' shared training data. Final maps come from models tuned and "
        "fitted on all rows."
    )
    yield f"A map's stability is the mean correlation between the outer folds' maps {cite(_DE_PIERREFEU)}."


def _analyses(study: Findings, cite: _Citations) -> Iterator[str]:
    s, result = study.settings, study.result
    if not result.retunings.empty:
        yield f"Tuning was run {result.retunings['retuning'].nunique()} times, with different inner folds."
    done = []
    if not result.subsets.empty:
        count = result.subsets["subset"].nunique()
        done.append(f"trained on {count} subsets of the sites and tested on the others {cite(_CAO)}")
    if not result.stability.empty:
        done.append(f"compared the maps of {s.bootstraps:,} stratified bootstraps {cite(_CAO)}")
    if not result.learning_curve.empty:
        done.append(f"drew a learning curve on fixed test sets {cite(_DE_PIERREFEU)}")
    if not result.permutations.empty:
        done.append(f"repeated the validation on {s.permutations:,} permutations of the target")
    if done:
        yield f"For {joined([study.labels[name] for name in s.analysed])}, we also {joined(done)}."
