"""Small images, made with Pillow."""

import io
import random

from support.tools import missing_peer


def picture(form, mode="RGB", size=(40, 24), frames=1, **options):
    try:
        from PIL import Image
    except ImportError:
        missing_peer("pillow")
    chance = random.Random(0)
    noise = [chance.randbytes(size[0] * size[1] * 4) for _ in range(frames)]
    first, *rest = (Image.frombytes("RGBA", size, pixels).convert(mode) for pixels in noise)
    if rest:
        options.update(save_all=True, append_images=rest)
    out = io.BytesIO()
    first.save(out, form, **options)
    return out.getvalue()
