import os
import time

import pytest

from edgecancer import boards, doctor, sensors, telemetry
from edgecancer.telemetry import Reading, parse_tegrastats

PMIC = """ VDD_CORE_A current(7)=2.50000000A
  3V3_SYS_A current(1)=0.10000000A
  3V3_SYS_V volt(9)=3.30000000V
 VDD_CORE_V volt(15)=0.80000000V
    EXT5V_V volt(24)=5.10000000V"""
MEMORY = (
    "RAM 900/7620MB (lfb 8x2MB) SWAP 10/3810MB (cached 1MB) CPU [5%@729,off] GR3D_FREQ 9%@[621] "
)
HWMON = "sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon3"


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Puts a shell script on the PATH in place of a board's tool."""
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        lay_out(tmp_path, {f"bin/{name}": f"#!/bin/sh\n{script}\n"})
        (tmp_path / "bin" / name).chmod(0o755)

    return install


def sampled(root):
    with sensors.sampling(root) as readings:
        while len(readings) < 2:
            time.sleep(0.05)
    return sensors.summarise(readings, seconds_per_image=0.004)


@pytest.mark.parametrize(
    ("line", "degrees", "watts"),
    [
        ("cpu@51.5C/60C gpu@52C/61C VDD_IN 4000mW/5000mW/6000mW VDD_SOC 900mW/900mW/900mW", 52, 4),
        ("PMIC@100C CPU@33C POM_5V_IN 1500/1700 POM_5V_GPU 40/50", 33, 1.5),
        ("CV0@-256C CPU@41C VDD_GPU_SOC 2000mW/1mW VIN_SYS_5V0 3500mW/1mW NC 7mW/7mW", 41, 5.5),
        ("GPU@-256C", None, None),
    ],
)
def test_tegrastats(line, degrees, watts):
    assert parse_tegrastats(MEMORY + line) == Reading(degrees, watts)


@pytest.mark.process
def test_a_throttling_pi(tmp_path, tool):
    tool(
        "vcgencmd",
        f'case $1 in get_throttled) echo throttled=0x90005;; pmic_read_adc) echo "{PMIC}";; esac',
    )
    lay_out(
        tmp_path,
        {
            "proc/device-tree/model": "Raspberry Pi 5 Model B Rev 1.0\0",
            "proc/cpuinfo": "processor\t: 0\nCPU part\t: 0xd0b\n",
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "ondemand\n",
            "sys/class/thermal/thermal_zone0/temp": "81500\n",
        },
    )
    device = boards.identify(tmp_path)
    assert (device.board, device.cpu) == ("Raspberry Pi 5 Model B Rev 1.0", "Cortex-A76")
    assert sampled(tmp_path) == {
        "temperature_c": 81.5,
        "power_w": pytest.approx(2.33),
        "energy_mj": pytest.approx(9.32),
        "throttled": True,
        "throttling": ["throttled", "under-voltage"],
    }
    checks = {check.name: check for check in doctor.examine(device, sensors.read_sensors(tmp_path))}
    assert (checks["throttling"].status, checks["tflite"].status) == ("problem", "ok")
    assert "power supply" in checks["throttling"].fix
    assert "performance" in checks["governor"].fix


@pytest.mark.process
def test_a_jetson_through_its_power_monitor(tmp_path, tool):
    tool("nvpmodel", "printf 'NV Power Mode: MAXN_SUPER\\n2\\n'")
    rails = {"in1_label": "VDD_IN", "in1_input": "5000", "curr1_input": "1200"}
    rails |= {"in2_label": "VDD_SOC", "in2_input": "5000", "curr2_input": "300"}
    lay_out(tmp_path / HWMON, rails)
    lay_out(
        tmp_path / "sys/class/thermal/cooling_device0", {"type": "cpufreq-cpu0", "cur_state": "0"}
    )
    lay_out(tmp_path / "sys/class/thermal/cooling_device1", {"type": "pwm-fan", "cur_state": "2"})
    lay_out(tmp_path, {"etc/nv_tegra_release": "# R35 (release), REVISION: 3.1, GCID: 1\n"})
    device, summary = boards.identify(tmp_path), sampled(tmp_path)
    assert (device.power_mode, device.jetson_linux) == ("MAXN_SUPER", "35.3.1")
    assert (summary["power_w"], summary["energy_mj"], summary["throttled"]) == (6, 24, False)


@pytest.mark.process
def test_a_jetson_through_tegrastats(tmp_path, tool):
    line = MEMORY + "tj@50C VDD_IN 3000mW/1mW"
    tool("tegrastats", f"echo '{line}'; echo '{line}'; exec sleep 60")
    summary = sampled(tmp_path)
    assert (summary["temperature_c"], summary["power_w"], summary["throttled"]) == (50, 3, None)


def test_an_absent_sensor_is_null(tmp_path):
    assert set(sampled(tmp_path).values()) == {None}


def test_every_real_capture(real_data, tmp_path):
    def lines(text):
        return [
            (one.temperature_c, one.power_w) for one in map(parse_tegrastats, text.splitlines())
        ]

    def model(text):
        lay_out(tmp_path, {"proc/device-tree/model": text})
        return boards.identify(tmp_path).board

    def pi(text):
        return telemetry.parse_temperature(text), telemetry.parse_throttled(text)

    expected = {
        "model_orin_nano": (
            model,
            "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super",
        ),
        "nv_tegra_release_r32": (boards.parse_release, "32.6.1"),
        "nv_tegra_release_r36": (boards.parse_release, "36.4.3"),
        "nv_tegra_release_r39": (boards.parse_release, "39.2.1"),
        "nvpmodel_q_orin_nano": (boards.parse_power_mode, "25W"),
        "pi3_temp_throttled_undervoltage": (pi, (38.6, ("under-voltage", "throttled"))),
        "pi5_pmic_read_adc": (telemetry.parse_pmic, pytest.approx(10.7999, abs=1e-4)),
        "pi_throttled_soft_limit_past": (pi, (None, ())),
        "tegrastats_agx_orin_offline_sensors": (lines, [(44.562, pytest.approx(6.755))]),
        "tegrastats_orin_nano_jp7": (lines, [(46.843, 3.582), (46.562, 3.462)]),
        "tegrastats_orin_nano_root": (lines, [(53.968, 12.479)]),
        "tegrastats_orin_nano_user": (lines, [(50.25, 4.824)]),
        "tegrastats_tx2": (lines, [(42.5, 5.297)]),
    }
    for name, (parse, value) in expected.items():
        assert parse((real_data / "telemetry" / f"{name}.txt").read_text()) == value, name
