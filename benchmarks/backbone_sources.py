"""Records what PyTorch makes of each backbone's weights, for the tests to hold our import to.

Usage, in the peers' environment: python -m benchmarks.backbone_sources

Where no hub has the weights, torchvision's network runs on made-up ones that a test can make again.
"""

import timm
import torch
import torchvision

from benchmarks.backbone_probes import FEATURES, made_up, probe_image
from benchmarks.places import save
from edgecancer.pretrained import BACKBONES

UNPUBLISHED = {
    "vgg19": lambda: torchvision.models.vgg19(),
    "googlenet": lambda: torchvision.models.googlenet(aux_logits=False, init_weights=False),
}


def pooled_features(name: str) -> list[float]:
    if name in UNPUBLISHED:
        network = UNPUBLISHED[name]()
        for key, tensor in network.state_dict().items():
            if tensor.ndim in (1, 4):
                tensor.copy_(torch.from_numpy(made_up(key, tuple(tensor.shape))))
        network.avgpool = torch.nn.AdaptiveAvgPool2d(1)
        network.classifier = network.fc = torch.nn.Identity()
        # torchvision's own statistics. Its trained GoogLeNet then maps them to its own.
        mean, deviation = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        network.transform_input = True
    else:
        network = timm.create_model(f"hf-hub:{BACKBONES[name].hub_name}", True, num_classes=0)
        mean, deviation = network.pretrained_cfg["mean"], network.pretrained_cfg["std"]
    image = torch.from_numpy((probe_image() / 255 - mean) / deviation).float().permute(2, 0, 1)
    with torch.no_grad():
        features = network.eval()(image[None])[0]
    return features.reshape(FEATURES, -1).mean(dim=1).tolist()


if __name__ == "__main__":
    save("backbones", {name: pooled_features(name) for name in BACKBONES})
