"""Find the clusters that are too large for a policy in files, so that each batch can be decided."""

import numpy as np

from greenlane.engines.id_coding import IdCoder
from greenlane.io.files.streams import FileStream
from greenlane.policy.cascade import CascadeRouter
from greenlane.policy.router import Router
from greenlane.stats.arrays import Bools
from greenlane.stats.large_codes import kept_rows, sizes_in_groups


def oversized_rows(router: Router, stream: FileStream) -> Bools | None:
    """Return the rows whose cluster is too large or has no id, from one pass over the files.

    Return None if a row's decision depends on more of its cluster than the size.
    """
    stage = router.stage
    by_answer = stage.classes is not None and stage.classes.by_answer
    if stage.reads_records or by_answer or isinstance(router, CascadeRouter):
        return None
    if not all(map(stream.first.find, (*stage.columns.cluster, *stage.segment_columns))):
        return None
    coder, parts, dtype = IdCoder(stage.columns.cluster), [], np.min_scalar_type(-router.unseen - 1)
    for batch in stream:
        coder.add(batch)
        place = router.segments_of(batch) if stage.segment_columns else np.zeros(batch.height, int)
        parts.append(place.astype(dtype))
    cluster, place = coder.finish(), np.concatenate(parts)
    oversized, places = cluster < 0, np.arange(router.unseen + 1)
    cluster += 1
    sizes = sizes_in_groups(place, 0 * places if stage.pooled else places, cluster)
    for rows in kept_rows(place):
        oversized[rows] |= sizes[rows] > router.largest[place[rows]]
    return oversized
